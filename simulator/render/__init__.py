"""Draws a shop with Panda3D, as pictures, video and bounding boxes. Start at camera.py."""
