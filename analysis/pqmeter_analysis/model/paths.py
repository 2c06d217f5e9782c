"""What a path is called."""


def path_name(client: str | None, target: str | None, ip_version: int | None) -> str:
    """
    >>> path_name("oslo", "example.com:443", 6)
    'oslo to example.com:443 over IPv6'
    """
    towards = f" to {target}" if target else ""
    version = f" over IPv{ip_version}" if ip_version else ""
    return f"{client or 'an unnamed client'}{towards}{version}"
