rules:
  - name: blocklist
    action: deny
    source-file: blocklist.txt
    except: [203.0.113.7]
