status:
  description: Show what the kernel enforces, as "portcullis firewall status" does.
  additionalProperties: false
log:
  description: List who was shut out, or would have been, as "portcullis firewall log" does.
  params:
    suggest:
      type: boolean
      default: false
      description: Give the smallest policy that would allow the logged traffic.
    clear:
      type: boolean
      default: false
      description: Empty the log instead of listing it.
  additionalProperties: false
explain:
  description: Give the verdict on one packet, as "portcullis firewall explain" does.
  params:
    port:
      type: [string, integer]
      description: The packet's port and protocol, such as 443, 53/udp or icmp.
    from:
      type: string
      description: The packet's source address.
    to:
      type: string
      description: The packet's destination address.
    direction:
      type: string
      enum: [in, out, forward]
      description: The packet's direction, where the addresses do not tell.
  required: [port]
  additionalProperties: false
