include: one_pass_lsm.yaml
description: CADE-VAE's objective, in one pass of a small encoder.
objective: vae
vae: {latent_size: 64, regression_weight: 100, draws: 1000}
