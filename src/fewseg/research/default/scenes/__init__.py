"""Labelled pictures for training the default model: COCO photos, and scenes drawn from random recipes."""
