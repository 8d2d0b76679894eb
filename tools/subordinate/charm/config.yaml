options:
  mode:
    type: string
    default: audit
    description: |
      "audit" drops nothing, and logs what it would. "enforce" drops it. "off"
      removes the firewall's rules.
  trusted-machines:
    type: string
    default: ""
    description: |
      The machines that reach every port: the whole "model", or only those with
      a unit "related" to one on this machine. Unless it is set, "trust" decides.
  trust:
    type: string
    default: model
    description: |
      The first name of trusted-machines. Juju's client cannot set it, since it
      takes "trust" for the setting of "juju trust".
  policy:
    type: string
    default: ""
    description: |
      The text of a Portcullis policy file, for what Juju does not know of. Set
      it with: juju config portcullis policy=@policy.yaml
  poll-interval:
    type: string
    default: 5s
    description: How often the leader reads the model, from 1s to 1h.
  controller-user:
    type: string
    default: ""
    description: A Juju user with read access to the model, and nothing more.
  controller-password:
    type: string
    default: ""
    description: |
      That user's password, for a Juju with no user secrets. Whoever can read
      the model can read it.
  controller-secret:
    type: secret
    description: A secret whose key "password" holds that user's password.
