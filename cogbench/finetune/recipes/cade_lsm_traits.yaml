include: cade_lsm.yaml
description: CADE-LSM +Traits.
profile: [traits]
