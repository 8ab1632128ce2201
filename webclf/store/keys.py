"""The key under which a store knows a URL, which may be one that release 0.1 made."""

from sqlalchemy import Connection

from webclf.urls import key_of, origin_of


def stored_key(connection: Connection, url: str) -> str:
    """Return the key of an absolute URL, or of the row that release 0.1 made for it.

    That release let yarl respell escapes, as `%26` to `&`, and wrote a space in a query as `+`.
    Neither can be undone, so its rows keep their keys and new links are matched to them.
    """
    key = key_of(url)
    if "%" not in key:
        return key
    from yarl import URL

    origin = origin_of(key)
    respelt = origin + URL("http://host" + key[len(origin) :]).raw_path_qs
    path, mark, query = respelt.partition("?")
    found = connection.exec_driver_sql(
        """SELECT url FROM frontier WHERE url = :key OR (url IN (:a, :b) AND key_version = 1)
        ORDER BY url != :key""",
        {"key": key, "a": respelt, "b": path + mark + query.replace("%20", "+")},
    )
    return found.scalar() or key
