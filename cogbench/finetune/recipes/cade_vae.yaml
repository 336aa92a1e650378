include: cade_lsm.yaml
description: CADE-VAE as Zhou et al. 2025 published it.
objective: vae
# The paper gives none of these. They are ours, chosen on the validation split with one_pass_vae.
vae: {latent_size: 64, regression_weight: 100, draws: 1000}
