submit --escalate --cause book-metadata "It answers 507 to every batch. The reviews wait in our outbox."
