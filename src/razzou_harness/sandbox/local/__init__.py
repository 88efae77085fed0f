"""The embedded sandbox: bubblewrap, and a proxy as its only way out."""
