options:
  port:
    type: int
    default: 80
    description: |
      The TCP port that the dashboard is served on. With any other than 80,
      Debian's default site stays on 80.
  keystone-url:
    type: string
    default: ""
    description: |
      Keystone's v3 endpoint. Empty takes it from the identity relation, or
      keeps one that Horizon's own settings have been given, and otherwise means
      http://127.0.0.1:5000/v3.
  allowed-hosts:
    type: string
    default: ""
    description: |
      The names that the dashboard answers to, with commas or spaces between
      them. Empty keeps a list that Horizon's own settings have been given, and
      otherwise allows any name.
  admin-domain-id:
    type: string
    default: ""
    description: |
      The ID of the Keystone domain whose admins are admins of the whole cloud.
      Empty leaves the rule cloud_admin undefined, as Horizon ships.
  workers:
    type: int
    default: 2
    description: How many requests are served at once, each by a process of its own.
  use-policyd-override:
    type: boolean
    default: false
    description: Put the rules of the policyd-override resource in force.
