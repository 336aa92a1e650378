include: cade_lsm.yaml
description: CADE-LSM +Demo.
profile: [demo]
