"""Project identity, naming and merging. Hooks import `identity`, so keep its imports light."""
