"""Training the default model, on COCO photos and generated scenes."""
