# yaml-language-server: $schema=../schemas/policy.schema.json
# Strips tool definitions and preserves conversations. Replaces credentials, secrets, email addresses, card
# numbers, IBANs, national identity numbers, phone numbers, public IP addresses and base64 media.
# People's names and street addresses are not detected. If they must not be exported, use strict.yaml.
redact:
  - { name: credentials, preset: credentials, action: mask }
  - name: sensitive
    detect:
      [api_key, jwt, private_key, credential, email, us_ssn, national_id, credit_card, iban, phone, ip_address, media]
    # Private and link-local addresses identify pods and hosts, so they are preserved unless they are an end user's.
    allow: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 169.254.0.0/16, 'fc00::/7', 'fe80::/10']
    allow_client_addresses: false
    action: label
