"""Label a few images; get masks for all the rest."""
