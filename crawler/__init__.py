"""The Scrapy project that fills a store."""
