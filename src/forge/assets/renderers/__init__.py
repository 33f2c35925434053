"""What turns a prompt into a picture. The public names are in `forge.assets`."""
