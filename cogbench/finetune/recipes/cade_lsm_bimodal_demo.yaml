include: cade_lsm_bimodal.yaml
description: Bimodal CADE-LSM +Demo.
profile: [demo]
