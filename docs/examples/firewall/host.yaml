# A web host: nothing gets in but what is listed here, what its units expose, and SSH.
default: deny
trusted: [10.0.0.0/24]
ports:
  - {port: 443, protocol: tcp}
rules:
  - name: metrics
    action: allow
    source: [10.8.0.0/16, "fd00:8::/32"]
    protocol: tcp
    port: 9100
  - name: no-guests
    action: deny
    source: 10.9.0.0/16
    except: [10.9.1.1]
  - name: no-direct-mail
    action: reject
    direction: out
    except: [10.0.0.25]
    protocol: tcp
    port: 25
