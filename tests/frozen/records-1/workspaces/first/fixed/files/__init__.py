def resolve(name):
    if not name or ".." in name:
        raise ValueError("no name")
    return "/srv/" + name
