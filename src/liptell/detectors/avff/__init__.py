"""AVFF: audio-visual feature fusion (Oorloff et al., CVPR 2024, arXiv 2406.02951)."""
