include: cade_vae.yaml
description: CADE-VAE +Demo.
profile: [demo]
