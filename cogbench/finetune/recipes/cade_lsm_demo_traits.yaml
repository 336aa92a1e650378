include: cade_lsm.yaml
description: CADE-LSM +Demo +Traits.
profile: [demo, traits]
