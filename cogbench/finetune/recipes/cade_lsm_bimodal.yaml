include: cade_lsm.yaml
description: CADE-LSM with the bimodal targets of Appendix F.
objective: lsm_bimodal
