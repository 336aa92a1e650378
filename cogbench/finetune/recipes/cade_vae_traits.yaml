include: cade_vae.yaml
description: CADE-VAE +Traits.
profile: [traits]
