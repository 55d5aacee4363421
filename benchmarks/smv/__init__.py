"""Measurements of SMV models beside NuSMV."""
