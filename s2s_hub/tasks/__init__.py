"""The plugin contract, recipes and the plugin registry."""
