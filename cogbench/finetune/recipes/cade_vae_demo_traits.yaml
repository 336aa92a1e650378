include: cade_vae.yaml
description: CADE-VAE +Demo +Traits.
profile: [demo, traits]
