CACHE = True
