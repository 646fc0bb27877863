"""X3A: X3D on the picture and AASIST on the sound, each alone (Park et al., ACM SAC 2025)."""
