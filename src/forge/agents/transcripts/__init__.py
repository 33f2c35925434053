"""What a responder did, in its own words or in Forge's."""
