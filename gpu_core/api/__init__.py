"""All that the service, the workers and the command line may use of the engine, besides its public names.

These modules define nothing. They are no promise to users, and change with their callers.
"""
