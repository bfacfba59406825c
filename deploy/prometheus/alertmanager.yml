# Market alerts go to the desk and health alerts to operations. The receivers deliver nowhere until you give them an
# address: receivers.example.yml has a webhook and a Slack form to copy.
route:
  receiver: operations
  group_by: [alertname]
  group_wait: 30s
  routes:
    - matchers: [kind="market"]
      receiver: desk
      group_by: [alertname, published] # or each notification would repeat the shifts of the last five minutes
      group_wait: 1s # a shift is news only while it is fresh
      group_interval: 30s
      routes:
        - matchers: [severity="critical"]
          receiver: desk-pager
    - matchers: [kind="health", severity="critical"]
      receiver: operations-pager

inhibit_rules:
  - source_matchers: [alertname="StaleFeed"]
    target_matchers: [alertname="StaleStreams"]

receivers:
  - name: desk
  - name: desk-pager
  - name: operations
  - name: operations-pager
