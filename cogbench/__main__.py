"""For launchers that take a module, as `accelerate launch -m cogbench train` does."""

from cogbench.cli import main

main()
