"""Projects: knowing one again, listing them and merging them. Hooks load `identity`, so it must stay light."""
