apiVersion: 1
providers:
  - name: regimed
    folder: regimed
    type: file
    options:
      path: /etc/grafana/dashboards
