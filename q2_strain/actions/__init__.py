"""QIIME 2 actions: thin functions, each with its registration and usage example."""
