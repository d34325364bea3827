"""Projects: knowing one again, listing them and merging them. Hooks load `identity`: keep it light."""
