version: 1
description: A day of the ticket office on its node groups, with an evening rush.
snapshot: ../snapshots/tickets/tickets.json.gz
events:
  - {at: 9h, multiply: {namespace: tickets, replicas: 1.25}}
  - {at: 14h, multiply: {namespace: tickets, replicas: 0.8}}
