version: 1
description: What will growth cost on the ticket office's node groups?
snapshot: ../snapshots/tickets/tickets.json.gz
duration: 4h
variants:
  half-more: {events: [{at: 0s, multiply: {namespace: tickets, replicas: 1.5}}]}
  double: {events: [{at: 0s, multiply: {namespace: tickets, replicas: 2}}]}
