"""Watch agents learn in a browser. Only `page`, `server` and `same_origin` need the `dashboard` extra.

Each line builds on those above it:

    theories, players, setup     what the controls describe
    session, run, recording      play by agents (`Run`) or by people (`Recording`)
    fits, description            estimation in the background
    state                        one browser tab, and its actions
    settings, controls, views    what is shown: controls as data, and pictures as HTML
    page, server, launch         the Solara app
"""
