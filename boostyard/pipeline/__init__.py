"""From files to a model and its predictions, with no database, queue or HTTP.

The service and the commands that need no server both use it, so they give the same results.
"""
