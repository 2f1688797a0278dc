"""The meshes and textures of products, which need no renderer. Start at library.py."""
