def resolve(name):
    if not name:
        raise ValueError("no name")
    return "/srv/" + name
