"""The SAD defense (Tang et al., 2022): its submodels, their training and their export."""
