"""Compares the mining services with their peers."""
