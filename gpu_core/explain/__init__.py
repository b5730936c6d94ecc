"""Why a model scores as it does, and how well."""
