# Replaces `receivers` in alertmanager.yml. A Slack address is a secret, so it is read from a file.
receivers:
  - name: desk
    slack_configs:
      - &slack
        api_url_file: /run/secrets/slack-url
        channel: "#markets"
        title: "{{ .CommonLabels.alertname }}"
        # `html` escapes < > &, so that no symbol can become a link or an @channel.
        text: "{{ range .Alerts.Firing }}{{ .Annotations.summary | html }}\n{{ end }}"
        fallback: "{{ .CommonLabels.alertname }}"
        mrkdwn_in: []
  - name: desk-pager
    webhook_configs:
      - url: http://127.0.0.1:8080/market
        send_resolved: false # a shift is an event: it does not end when its alert does
  - name: operations
    slack_configs:
      - <<: *slack
        channel: "#operations"
  - name: operations-pager
    webhook_configs:
      - url: http://127.0.0.1:8080/health
