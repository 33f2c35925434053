"""Which files decide a revision's packages."""
