"""The quick checks, and the code that they share with the tests in containers."""
