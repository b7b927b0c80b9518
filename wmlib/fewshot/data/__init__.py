"""Pictures in classes, the episodes drawn from them, and their cached features."""
