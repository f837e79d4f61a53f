"""Builds flows from files, and checks them."""
