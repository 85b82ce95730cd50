- insert:
    - id: picledger
      name: dsh-plugin-picledger
    - id: image-once
      name: dsh-plugin-picledger/once
