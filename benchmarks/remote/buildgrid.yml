# BuildGrid, with all of its state in the folder that it is started in.
server:
  - !channel
    address: !expand-vars 127.0.0.1:$PORT
    insecure-mode: true

authorization:
  method: none

connections:
  - !sql-connection &sql
    connection-string: sqlite:///jobs.db
    connection-timeout: 60

storages:
  - !disk-storage &storage
    path: cas

caches:
  - !lru-action-cache &actions
    storage: *storage
    max-cached-refs: 100000
    cache-failed-actions: false

schedulers:
  - !sql-scheduler &scheduler
    sql: *sql
    storage: *storage
    action-cache: *actions
    # After this many seconds, a silent worker's action goes to another.
    bot-session-keepalive-timeout: 15
    property-set: !dynamic-property-set
      wildcard-property-keys: [memory]

instances:
  - name: ""
    services:
      - !action-cache {cache: *actions}
      - !execution {scheduler: *scheduler}
      - !cas {storage: *storage}
      - !bytestream {storage: *storage}

thread-pool-size: 400
