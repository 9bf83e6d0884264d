"""The release loop: snapshot the sources, and build, verify and deliver each artifact."""
