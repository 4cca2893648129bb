"""How anything is read, kept current, run and stored. It knows nothing of DSH."""
